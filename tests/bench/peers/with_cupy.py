"""The CUDA twins as CuPy raw kernels."""
import pathlib

import peer

cupy = peer.need("cupy")
twins = {path.stem: path for path in (pathlib.Path(__file__).parents[1] / "twins").glob("*.cu")}


def prepare(job):
    kernel = cupy.RawKernel(twins[job.name].read_text(), job.name)
    args = (*job.args, *map(peer.numpy.int32, job.sizes))
    return lambda: kernel(job.grid, job.block, args)


peer.main(twins, prepare, cupy.asarray, cupy.asnumpy,
          peer.event_timer(cupy.cuda.Event, cupy.cuda.get_elapsed_time))
