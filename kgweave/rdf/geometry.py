"""Reduce a GeoSPARQL WKT literal to one point on the Earth."""

import re
from functools import cache
from typing import Any

_WKT = re.compile(
    r"\s*(?:<([^<>\s]*)>|srid=(\d+);)?\s*"
    r"((?:(?:multi)?(?:point|linestring|polygon)|geometrycollection)\s*z?m?\s*\(.*)",
    re.IGNORECASE | re.DOTALL,
)
_PLAIN_POINT = re.compile(r"point ?\( ?([-+]?\d+\.?\d*) ([-+]?\d+\.?\d*) ?\)", re.IGNORECASE)


def is_wkt(text: str) -> bool:
    return bool(_WKT.match(text[:200]))


def parse_wkt_centroid(text: str) -> tuple[float, float] | None:
    """Return the WGS 84 latitude and longitude of a geometry's centroid, or None if it is invalid.

    In GeoSPARQL the axis order is that of the CRS, and longitude comes first by default. After the
    `SRID=` prefix of PostGIS, it always comes first.
    """
    if not (match := _WKT.fullmatch(text)):
        return None
    crs, srid, wkt = match.groups()
    if point := _PLAIN_POINT.fullmatch(wkt):  # the common case needs no import
        x, y = float(point[1]), float(point[2])
    else:
        import shapely

        geometry = shapely.from_wkt(wkt, on_invalid="ignore")
        if geometry is None or geometry.is_empty:
            return None
        x, y = geometry.centroid.coords[0][:2]
    if not srid and (not crs or crs.endswith("/CRS84")):
        return y, x
    if (transformer := _create_transformer(crs or f"EPSG:{srid}", is_xy=not crs)) is None:
        return None
    longitude, latitude = transformer.transform(x, y)
    return latitude, longitude


@cache
def _create_transformer(crs: str, *, is_xy: bool) -> Any:
    """Return None for an unknown CRS, such as the globe of another planet in Wikidata."""
    import pyproj

    try:
        return pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=is_xy)
    except pyproj.exceptions.ProjError:
        return None
