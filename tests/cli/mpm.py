"""MLS-MPM in NumPy and doubles, to hold scripts/mpm.lua to: python mpm.py CELLS STEPS FILE

The file has the script's particles after that many steps. This prints the largest error of each
field, as a share of how far that field has moved since the start.
"""
import itertools
import sys

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

GRAVITY, YOUNG, POISSON = np.array([0, -9.8, 0]), 40, 0.3
MU, LAMBDA = YOUNG / (2 + 2 * POISSON), YOUNG * POISSON / (1 + POISSON) / (1 - 2 * POISSON)

# A cube's centre, the axis and angle of its tilt, its velocity and its spin.
CUBES = [((0.25, 0.25, 0.45), (1, 0, 1), 0.5, (1.5, -2, 0), (0, 4, 0)),
         ((0.7, 0.5, 0.55), (0, 1, 2), -0.4, (-1.5, -1, 0), (0, 0, 5))]


def rodrigues(axis, angle):
    cross = np.cross(np.eye(3), np.array(axis) / np.linalg.norm(axis))
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def start(cells):
    side = cells // 2
    lattice = (np.indices([side] * 3).reshape(3, -1).T - (side - 1) / 2) / (2 * cells)
    places, speeds = [], []
    for centre, axis, angle, velocity, spin in CUBES:
        offsets = lattice @ rodrigues(axis, angle).T
        places.append(offsets + centre)
        speeds.append(np.cross(spin, offsets) + velocity)
    count = 2 * len(lattice)
    return {"position": np.concatenate(places), "velocity": np.concatenate(speeds),
            "F": np.tile(np.eye(3), (count, 1, 1)), "C": np.zeros((count, 3, 3))}


def spline(distance):
    return np.where(distance < 0.5, 0.75 - distance ** 2, 0.5 * (1.5 - distance) ** 2)


def neighbours(x, cells):
    """A node at a negative index, behind a wall, is at the far end of the grid's arrays."""
    for shift in itertools.product((-1, 0, 1), repeat=3):
        node = np.rint(x * cells).astype(int) + shift
        offset = node / cells - x
        yield tuple(node.T), spline(abs(offset) * cells).prod(axis=1), offset


def step(state, cells):
    x, v, C, dt = state["position"], state["velocity"], state["C"], 0.04 / cells
    F = (np.eye(3) + dt * C) @ state["F"]
    J = np.linalg.det(F)[:, None, None]
    squares, axes = np.linalg.eigh(F.swapaxes(1, 2) @ F)
    R = F @ (axes / np.sqrt(squares)[:, None, :]) @ axes.swapaxes(1, 2)
    piola = 2 * MU * (F - R) + LAMBDA * (J - 1) * J * np.linalg.inv(F).swapaxes(1, 2)
    affine = C - dt * 4 * cells ** 2 * piola @ F.swapaxes(1, 2)

    index = np.r_[0:cells + 3, -2:0]
    mass, grid = np.zeros([len(index)] * 3), np.zeros([len(index)] * 3 + [3])
    for node, weight, offset in neighbours(x, cells):
        np.add.at(mass, node, weight)
        np.add.at(grid, node, weight[:, None] * (v + np.einsum("pij,pj->pi", affine, offset)))
    grid[mass > 0] = grid[mass > 0] / mass[mass > 0, None] + dt * GRAVITY
    where = np.stack(np.meshgrid(index, index, index, indexing="ij"), axis=-1)
    grid[(where <= 0) & (grid < 0) | (where >= cells) & (grid > 0)] = 0

    v, C = np.zeros_like(v), np.zeros_like(C)
    for node, weight, offset in neighbours(x, cells):
        v += weight[:, None] * grid[node]
        C += 4 * cells ** 2 * np.einsum("p,pi,pj->pij", weight, grid[node], offset)
    return {"position": x + dt * v, "velocity": v, "F": F, "C": C}


def main(cells, steps, path):
    first = last = start(int(cells))
    for _ in range(int(steps)):
        last = step(last, int(cells))
    particles = np.load(path)
    for name, expected in last.items():
        found = particles[name]
        if found.dtype.names:
            found = structured_to_unstructured(found)
        error = abs(found.reshape(expected.shape) - expected).max()
        print(name, error / abs(expected - first[name]).max())


main(*sys.argv[1:])
