@echo off
rem Double-click to install or update napari-pnn for this user, with a shortcut on the desktop.
setlocal
pushd "%~dp0.."
if not exist pyproject.toml (
    echo Unpack the whole ZIP file first, and run this script from the unpacked folder.
    goto failed
)

set "PATH=%PATH%;%USERPROFILE%\.local\bin"
set UV_NO_MODIFY_PATH=1
where uv >nul 2>nul || powershell -NoProfile -ExecutionPolicy Bypass -Command "irm https://astral.sh/uv/install.ps1 | iex"

echo Installing napari-pnn. This takes a few minutes.
uv tool install --reinstall-package napari-pnn --compile-bytecode --python 3.12 --constraints scripts\constraints.txt ".[app]" || goto failed

rem Window style 7 keeps the console minimised.
powershell -NoProfile -Command "$link = (New-Object -ComObject WScript.Shell).CreateShortcut((Join-Path ([Environment]::GetFolderPath('Desktop')) 'napari-pnn.lnk')); $link.TargetPath = Join-Path (uv tool dir --bin) 'napari-pnn.exe'; $link.WindowStyle = 7; $link.Save()" || goto failed

echo Done. Start napari-pnn from your desktop.
pause
exit /b 0

:failed
echo The installation failed; the lines above say why.
pause
exit /b 1
