#!/bin/sh
# Runs as root in the system that is being made, with python-packages.txt beside it.
set -eu

# The system is the agent's own, so pip may install in it.
cat > /etc/pip.conf <<END
[global]
break-system-packages = true
root-user-action = ignore
disable-pip-version-check = true
END

python3 -m pip install --no-cache-dir --no-input --progress-bar off --only-binary :all: \
  --requirement "$(dirname "$0")/python-packages.txt"
