import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

# Test processes run side by side, and their thread pools would spin against each other.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

import pytest  # noqa: E402
from builders import write_clean_kgat  # noqa: E402

from recaudit.cli import main  # noqa: E402
from recaudit.synthetic.hub import DEMO  # noqa: E402
from recaudit.synthetic.release import write_release  # noqa: E402

SLOWEST_FILES = ("test_study.py", "test_damage.py", "test_real_releases.py", "test_neural.py", "test_report.py")


def pytest_collection_modifyitems(items):
    """Slow files go first, so that no process is left to finish one alone."""
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.fixture(autouse=True)
def scratch_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("RECAUDIT_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
    if not (folder / "lastfm-kg").exists():
        pytest.skip("the public data sets are absent; RECAUDIT_DATA names their folder")
    return folder


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """A faultless KGAT bundle with text, features and social edges. Never edit it."""
    return write_clean_kgat(tmp_path_factory.mktemp("shared") / "clean")


@pytest.fixture
def kgat(clean, tmp_path):
    """A copy of it to edit."""
    return shutil.copytree(clean, tmp_path / "kgat")


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    """A small release of HuggingBench's shape."""
    folder = tmp_path_factory.mktemp("shared") / "hub"
    write_release(folder, DEMO.times(0.5))
    return folder


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert "Traceback" not in err, err
        data = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(status=ended.value.code, out=out, err=err, json=data)

    return run
