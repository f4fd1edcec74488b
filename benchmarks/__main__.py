import argparse
import os
import platform

from benchmarks import features, forecasts, interfaces, rivals, widths, workflows

PARTS = {
    "newton": rivals.newton,
    "loops": rivals.loops,
    "peer": rivals.peer,
    "compiled": widths.compiled,
    "wide": widths.wide,
    "growth": widths.growth,
    "large": widths.large,
    "features": features.features,
    "limits": features.limits,
    "cores": features.cores,
    "grid": interfaces.grid,
    "forecasts": forecasts.forecasts,
    "stages": workflows.stages,
    "startup": workflows.startup,
    "live": workflows.live,
    "sweeps": workflows.sweeps,
}

parser = argparse.ArgumentParser(description="Time logfolio. Keep the machine otherwise idle.")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
parser.add_argument("--peer-python", help="a Python that has universal-portfolios 0.4.17 and six")
parser.add_argument("--seed", type=int, default=2027, help="for the simulated markets")
parser.add_argument("--budget", type=float, default=5, help="skip runs forecast to take longer (s)")
parser.add_argument("--only", nargs="+", metavar="SPEC", help="just these strategies")
options = parser.parse_args()
if unknown := set(options.parts) - PARTS.keys():
    parser.error(f"unknown parts: {', '.join(unknown)}")
print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
for name in options.parts or PARTS:
    print(f"\n## {name}: {PARTS[name].__doc__}\n")
    PARTS[name](options)
