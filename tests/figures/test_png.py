import io

import numpy as np
import pytest
from PIL import Image

from reportgen.figures.png import encode_png


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (200, 41)])
def test_pillow_decodes_the_same_pixels(size):
    pixels = np.random.default_rng(1).integers(0, 256, (*size[::-1], 4), np.uint8)
    content = encode_png(Image.frombytes("RGBX", size, pixels.tobytes()))

    Image.open(io.BytesIO(content)).verify()  # checks each chunk's CRC
    np.testing.assert_array_equal(Image.open(io.BytesIO(content)), pixels[:, :, :3])
