"""Tests build into the checkout's own cache, not the user's, and share what they can."""

import gc
import os
from pathlib import Path

import pytest

from leaklab.harness.compiling import compilation

from support.kernels import opened
from support.lab import ROOT

os.environ.setdefault("LEAKLAB_CACHE", str(ROOT / "build" / "cache"))


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="module", autouse=True)
def _spare_the_collector():
    """It would walk what each module leaves behind again and again, for seconds at a time."""
    yield
    opened.cache_clear()
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _preprocess_the_checkout_once(tmp_path_factory):
    """The lab preprocesses each source for each build, to see if it changed. Ours do not.

    Whatever involves a test's own files, or another environment, goes the usual way.
    """
    compile_as_given, compiled = compilation.compile_as_given, {}
    scratch = str(tmp_path_factory.getbasetemp())

    def surroundings():
        return os.getcwd(), os.environ.copy() | {"PYTEST_CURRENT_TEST": ""}

    def remembering(compiler, flags, source, folder):
        key = compiler, tuple(flags), source, folder
        is_ours = Path(source).is_relative_to(ROOT) and scratch not in repr(key)
        if not is_ours or surroundings() != usual:
            return compile_as_given(compiler, flags, source, folder)
        if key not in compiled:
            compiled[key] = compile_as_given(compiler, flags, source, folder)
        return compiled[key]

    usual = surroundings()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compilation, "compile_as_given", remembering)
        yield
