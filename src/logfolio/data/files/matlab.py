"""The variables of a MAT file."""

import io
import re
from typing import Any

import numpy as np


def variables_of(data: bytes, trusted: bool = False) -> dict[str, Any]:
    """Its arrays of numbers, and for each table object the name of its class."""
    import scipy.io

    file: Any = io.BytesIO(data)
    if scipy.io.matlab.matfile_version(file)[0] == 2:
        return _in_hdf5(file)
    if trusted:
        loaded = scipy.io.loadmat(file)
    else:
        from loky import BrokenProcessPool, ProcessPoolExecutor

        # One wrong byte can crash SciPy's reader, and the process with it.
        with ProcessPoolExecutor(1, env={"PYTHONFAULTHANDLER": ""}) as pool:
            try:
                loaded = pool.submit(scipy.io.loadmat, file).result()
            except BrokenProcessPool:
                raise ValueError("its variables cannot be read.") from None
    variables = {}
    for name, value in loaded.items():
        if isinstance(value, scipy.io.matlab.MatlabOpaque):
            if (kind := value["_Class"].item()).endswith("table"):
                variables[name] = kind
        elif isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and name[:2] != "__":
            variables[name] = value.squeeze()
    return variables


def _in_hdf5(file: io.BytesIO) -> dict[str, Any]:
    """Version 7.3 has the axes reversed, and text stored as numbers."""
    import pyfive

    variables = {}
    for name, value in pyfive.File(file).items():
        kind = value.attrs.get("MATLAB_class", b"").decode()
        filled = isinstance(value, pyfive.Dataset) and "MATLAB_empty" not in value.attrs
        if kind.endswith("table"):
            variables[name] = kind
        elif filled and re.fullmatch(r"double|single|u?int\d+", kind):
            variables[name] = np.squeeze(value[...].T)
    return variables
