# Script: writes OUTPUT, a C table of the files that LIST names relative to ROOT (see base/asset.h).
file(STRINGS "${LIST}" paths)
set(code "#include \"base/asset.h\"\n\nconst struct asset asset_table[] = {\n")
foreach(path IN LISTS paths)
  file(READ "${ROOT}/${path}" hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND code "    {\"${path}\", \"${escaped}\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}    {0, 0},\n};\n")
