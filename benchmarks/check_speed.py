"""recaudit check on synthetic releases of HuggingBench's shape: python benchmarks/check_speed.py [SCALE…]"""

import json
import sys
import tempfile
from pathlib import Path

from common import against_target, in_fresh_process, peak_gib, timed


def generate(folder, scale):
    from recaudit.synthetic.hub import HUGGINGBENCH
    from recaudit.synthetic.release import write_release

    write_release(Path(folder), HUGGINGBENCH.times(float(scale)))
    return {}


def check(folder):
    import recaudit

    findings = recaudit.check(folder, quiet=True).findings
    return {
        "misplaced": sum(finding.violations for finding in findings if finding.check == "alignment.item-entity"),
        "failed": sorted({finding.check for finding in findings if finding.status == "fail"}),
        "peak": peak_gib(),
    }


def split_lines(folder):
    for path in Path(folder).rglob("*.txt"):
        with path.open() as lines:
            for line in lines:
                line.split()


def main(scales):
    measured = {}
    for scale in scales:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "release"
            in_fresh_process(__file__, "generate", folder, scale)
            if not measured:
                in_fresh_process(__file__, "check", folder / "kg_homo")  # compiles the kernels, once per installation
            plain = timed(split_lines, folder)[1]
            result, seconds = timed(in_fresh_process, __file__, "check", folder)  # starting Python and imports count
        measured[scale] = seconds, result["peak"]
        print(f"× {scale:g}: {result['misplaced']:,} misplaced items; failed {result['failed']}")
        print(f"check {seconds:.1f} s and {result['peak']:.2f} GiB; splitting every line {plain:.1f} s")
        against_target("check / split", seconds / plain, at_most=6)
    for scale in scales[1:]:
        time, memory = (large / small for large, small in zip(measured[scale], measured[scales[0]], strict=True))
        print(f"{scale / scales[0]:g} times the data takes {time:.1f} times the time and {memory:.1f} times the memory")


if __name__ == "__main__":
    if sys.argv[1:2] in (["generate"], ["check"]):
        print(json.dumps({"generate": generate, "check": check}[sys.argv[1]](*sys.argv[2:])))
    else:
        main([float(scale) for scale in sys.argv[1:]] or [1])
