"""check.py DEVICE FRAMES: plays the LÖVE example under Xvfb, and compares its window with the same
simulation in NumPy."""
import os
import pathlib
import subprocess
import sys
import tempfile

import numpy as np
from PIL import Image

WIDTH, HEIGHT, ZOOM, FEED, KILL = 320, 240, 2, 0.0545, 0.062
MOST_DIFFERENCE = 2  # of 255, for f32 and the rounding of the texture's filter
HERE = pathlib.Path(__file__).resolve().parent


def play(device, frames):
    with tempfile.TemporaryDirectory() as folder:
        example = HERE.parents[2] / "scripts/hosts/love"
        subprocess.run(["xvfb-run", "-a", "timeout", "200", "love", HERE, example, folder, frames],
                       env={**os.environ, "MOONWARP_DEVICE": device}, check=True)
        return Image.open(folder + "/frame.png").convert("RGB")


def spread(a):
    edged = np.pad(a, 1, mode="edge")
    return edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:] - 4 * a


def model(frames):
    y, x = np.indices((HEIGHT, WIDTH))
    food, coral = np.ones((HEIGHT, WIDTH)), np.zeros((HEIGHT, WIDTH))
    for i in range(1, 6):
        coral[(x - WIDTH * i / 6) ** 2 + (y - HEIGHT * (1 + i % 2) / 3) ** 2 < 25] = 0.5
    for _ in range(20 * frames):
        eaten = food * coral * coral
        food, coral = (food + 0.2 * spread(food) - eaten + FEED * (1 - food),
                       coral + 0.1 * spread(coral) + eaten - (FEED + KILL) * coral)
    c = np.minimum(3 * coral, 1)
    pixels = np.dstack([255 * c, 30 + 130 * c * c, 70 + 40 * c]).astype(np.uint8)
    return Image.fromarray(pixels).resize((ZOOM * WIDTH, ZOOM * HEIGHT), Image.BILINEAR)


def difference(a, b):
    return np.abs(np.asarray(a, dtype=int) - np.asarray(b, dtype=int)).max()


device, frames = sys.argv[1:]
window = play(device, frames)
found, a_frame_off = (difference(window, model(int(frames) + more)) for more in (0, 1))
print(f"LÖVE on {device}: frame {frames} is within {found} of NumPy's, {a_frame_off} of the next")
sys.exit(0 if found <= MOST_DIFFERENCE < a_frame_off else 1)
