#!/usr/bin/env bash
# Double-click to install or update napari-pnn for this user, with a shortcut on the desktop.
set -euo pipefail
cd "$(dirname -- "${BASH_SOURCE[0]}")/.."
trap 'echo "The installation failed; the lines above say why."; read -r -p "Press Enter." _' ERR

if [[ $OSTYPE == darwin* && $(sysctl -n hw.optional.arm64 2>/dev/null) != 1 ]]; then
    echo "napari-pnn needs a Mac with Apple silicon: PyTorch is no longer made for Intel Macs."
    false
fi

# The PATH is left as it is here, or uv would see no need to add to the user's.
uv=$(command -v uv || echo "$HOME/.local/bin/uv")
[[ -x $uv ]] || curl -LsSf https://astral.sh/uv/install.sh | UV_INSTALL_DIR=$HOME/.local/bin sh

echo "Installing napari-pnn. This takes a few minutes."
"$uv" tool install --reinstall-package napari-pnn --compile-bytecode \
    --python "${UV_PYTHON:-3.12}" --constraints scripts/constraints.txt ".[app]"
program=$("$uv" tool dir --bin)/napari-pnn
"$uv" tool update-shell || echo "If a new terminal does not know napari-pnn, type $program."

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
echo "Done. Start napari-pnn from your desktop, or by its name in a new terminal."
