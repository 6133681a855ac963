"""The bridge that plays a GPS receiver, for gpsd and whatever else reads NMEA 0183."""
