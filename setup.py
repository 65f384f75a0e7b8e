"""Builds the extension with CMake. The metadata is in pyproject.toml."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pybind11
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext


class CMakeBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        destination = Path(self.get_ext_fullpath(extension.name)).resolve().parent
        options = [
            "-GNinja",
            f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={destination}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        # A kept CMake cache would point into the previous install's deleted build environment.
        with tempfile.TemporaryDirectory() as build:
            subprocess.run(
                ["cmake", "-S", Path(__file__).parent, "-B", build, *options], check=True
            )
            subprocess.run(["cmake", "--build", build], check=True)


setup(
    packages=find_packages(include=["pyqa", "pyqa.*"]) + find_packages("kernels"),
    package_dir={"pyqa": "pyqa", "pyqa_kernels": "kernels/pyqa_kernels"},
    package_data={
        "": ["py.typed"],
        "pyqa": ["pretrained/*/*"],
        "pyqa.datasets": ["*.json"],
        "pyqa.evaluation.report": ["*.html"],
        "pyqa.server": ["page/*"],
    },
    include_package_data=False,
    ext_modules=[Extension("pyqa_kernels._native", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
)
