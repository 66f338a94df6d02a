@echo off
rem Double-click to install or update napari-pnn for this user, with a shortcut on the desktop.
setlocal
pushd "%~dp0.."
if not exist pyproject.toml (
    echo Unpack the whole ZIP file first, and run this script from the unpacked folder.
    goto failed
)

rem The PATH is left as it is here, or uv would see no need to add to the user's.
set "UV_INSTALL_DIR=%USERPROFILE%\.local\bin"
if not defined UV_TOOL_BIN_DIR set "UV_TOOL_BIN_DIR=%USERPROFILE%\.local\bin"
set "UV_PROGRAM=uv"
where uv >nul 2>nul || set "UV_PROGRAM=%UV_INSTALL_DIR%\uv.exe"
"%UV_PROGRAM%" --version >nul 2>nul || powershell -NoProfile -ExecutionPolicy Bypass -Command "irm https://astral.sh/uv/install.ps1 | iex"

echo Installing napari-pnn. This takes a few minutes.
"%UV_PROGRAM%" tool install --reinstall-package napari-pnn --compile-bytecode --python 3.12 --constraints scripts\constraints.txt ".[app]" || goto failed
"%UV_PROGRAM%" tool update-shell

rem The folder goes by the environment: PowerShell garbles accented user names in uv's output.
rem Window style 7 keeps the console minimised.
powershell -NoProfile -Command "$link = (New-Object -ComObject WScript.Shell).CreateShortcut((Join-Path ([Environment]::GetFolderPath('Desktop')) 'napari-pnn.lnk')); $link.TargetPath = Join-Path $env:UV_TOOL_BIN_DIR 'napari-pnn.exe'; $link.WindowStyle = 7; $link.Save()" || goto failed

echo Done. Start napari-pnn from your desktop, or by its name in a new terminal.
pause
exit /b 0

:failed
echo The installation failed; the lines above say why.
pause
exit /b 1
