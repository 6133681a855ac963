"""The one page that shows a run: `markup` makes it a file, and `live` serves it while the run goes on.

    a source ─► gathering ─► composing ─► content ─► packing ─► the scripts in web/

Python works out every count, time, place and worst distance. The scripts only draw them, and read between samples.
"""
