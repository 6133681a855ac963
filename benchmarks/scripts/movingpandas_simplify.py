"""TRACK.gpx OUT.geojson TOLERANCE...: MovingPandas' top-down time-ratio method. Prints the points kept."""

import re
import sys
import warnings
from pathlib import Path

warnings.simplefilter("ignore")
sys.setrecursionlimit(20_000)

import geopandas  # noqa: E402
import movingpandas  # noqa: E402
import pandas  # noqa: E402

track_path, output_path, *tolerances = sys.argv[1:]
points = geopandas.read_file(track_path, layer="track_points", columns=["time"])
if points["time"].dtype.kind != "M":  # GDAL gives up on a file in which it has rounded 59.9998 s to 60.
    times = re.findall("<time>(.*?)</time>", Path(track_path).read_text())
    points["time"] = pandas.to_datetime(times[-len(points) :])
points = points.to_crs(points.estimate_utm_crs()).set_index("time").tz_localize(None)
track = movingpandas.Trajectory(points, 1)
for tolerance in tolerances:
    kept = movingpandas.TopDownTimeRatioGeneralizer(track).generalize(tolerance=float(tolerance)).df
    kept.to_crs(4326).to_file(output_path, driver="GeoJSON")
    print(len(kept))
