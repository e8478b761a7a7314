# Calls `main` of the module $1 in this folder, with the other arguments.
exec python3 -BISc "import sys; sys.path.append(sys.argv[1]); from hooks.$1 import main; main(sys.argv[3:])" "${0%/*/*}" "$@"
