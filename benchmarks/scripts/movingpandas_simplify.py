"""TRACK.gpx OUT.geojson TOLERANCE...: MovingPandas' top-down time-ratio method. Prints the points kept."""

import sys
import warnings

warnings.simplefilter("ignore")
sys.setrecursionlimit(20_000)

import geopandas  # noqa: E402
import movingpandas  # noqa: E402

points = geopandas.read_file(sys.argv[1], layer="track_points", columns=["time"])
points = points.to_crs(points.estimate_utm_crs()).set_index("time").tz_localize(None)
track = movingpandas.Trajectory(points, 1)
for tolerance in sys.argv[3:]:
    kept = movingpandas.TopDownTimeRatioGeneralizer(track).generalize(tolerance=float(tolerance)).df
    kept.to_crs(4326).to_file(sys.argv[2], driver="GeoJSON")
    print(len(kept))
