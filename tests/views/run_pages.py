"""Reading the data in a run's page without a browser."""

import base64
import json
import re
import zlib


def unpacked(page, name="charts"):
    [packed] = re.findall(f'<script id="{name}" type="text/plain">(.*?)</script>', page)
    return json.loads(zlib.decompress(base64.b64decode(packed)))
