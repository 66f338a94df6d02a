#!/usr/bin/env bash
# Double-click to install or update napari-pnn for this user, with a shortcut on the desktop.
set -euo pipefail
cd "$(dirname -- "${BASH_SOURCE[0]}")/.."
trap 'echo "The installation failed; the lines above say why."; read -r -p "Press Enter." _' ERR

export PATH=$PATH:$HOME/.local/bin
command -v uv >/dev/null || curl -LsSf https://astral.sh/uv/install.sh | UV_NO_MODIFY_PATH=1 sh

echo "Installing napari-pnn. This takes a few minutes."
uv tool install --reinstall-package napari-pnn --compile-bytecode \
    --python "${UV_PYTHON:-3.12}" --constraints scripts/constraints.txt ".[app]"
program=$(uv tool dir --bin)/napari-pnn

desktop=$(xdg-user-dir DESKTOP 2>/dev/null || echo "$HOME/Desktop")
mkdir -p "$desktop"
if [[ $OSTYPE == darwin* ]]; then
    shortcut=$desktop/napari-pnn.command
    printf '#!/bin/bash\nexec %q\n' "$program" >"$shortcut"
else
    shortcut=$desktop/napari-pnn.desktop
    printf '[Desktop Entry]\nType=Application\nName=napari-pnn\nExec="%s" %%F\n' "$program" >"$shortcut"
fi
chmod +x "$shortcut"
echo "Done. Start napari-pnn from your desktop."
