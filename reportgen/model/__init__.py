"""Sample selection, least-squares fitting, covariance estimators and refits."""

from reportgen.core.runtime import defer_import

# Importing scipy reads every attribute of numpy, which would load these unused submodules.
for _name in ("ctypeslib", "f2py", "fft", "polynomial", "testing"):
    defer_import(f"numpy.{_name}")
