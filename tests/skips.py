"""Under CI, a skipped test fails unless its reason is on this list.

conftest.py applies that to pytest's tests. CTest runs this file, with a reason, in place of each
test that the build had to leave out.
"""

import os
import sys

# Only what no package can supply belongs here. scripts/lib/packages.sh installs the rest.
ALLOWED = {
    "needs an x86-64 processor",
    "the other suites run NEON itself here",
    "needs two cores",
    "needs root",
    "needs Python 3.11, for tifffile",
    "needs Python 3.11, for zarr",
    "needs Python 3.11, for onnx",
    "needs Python 3.11, for scikit-learn",
    "needs the right to make namespaces",
    "runs only in the build without AddressSanitizer",
}
CTEST_SKIPPED = 77


def objection(reason: str) -> str | None:
    """Why a test may not be skipped for this reason, or None if it may."""
    if os.environ.get("CI", "").lower() in ("", "0", "false") or reason in ALLOWED:
        return None
    return f"skipped under CI, for a reason that tests/skips.py does not list: {reason}"


if __name__ == "__main__":
    print(sys.argv[1])
    sys.exit(objection(sys.argv[1]) or CTEST_SKIPPED)
