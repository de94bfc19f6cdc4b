# Deals C++ files out to units, for scripts/unity.mk. The files of a folder share one, except that
# two which define the same name do not: their private names would clash, or overload each other.
# It relies on clang-format, which starts all such definitions in the first column.
#
# usage: awk -v target=NAME -v root=SOURCE_FOLDER -f group_sources.awk FILE...
# Prints UNIT:FILE for each file. The units' names differ even without their folders, as those of an
# archive's members must.

function defined_name(line) {
  gsub(/\[\[[^]]*\]\]|^template <.*>/, "", line)
  if (sub(/^(#define|struct|class|enum class|enum|concept) +/, "", line)) {
    sub(/[^A-Za-z0-9_:].*/, "", line)
  } else {
    while (gsub(/<[^<>]*>/, "", line)) continue
    if (!sub(/ *[=({[;].*/, "", line) || !sub(/.*[ *&]/, "", line)) return ""
  }
  return line ~ /^[A-Za-z_][A-Za-z0-9_]*$/ ? line : ""
}

function clashes(unit, names,    name) {
  for (name in names) if ((unit, name) in owner && owner[unit, name] != names[name]) return 1
  return 0
}

function deal(file,    line, names, name, folder, stem, number) {
  while ((getline line < (root "/" file)) > 0) {
    if (line !~ /^([A-Za-z[]|#define)/ || line ~ /^(using )?namespace /) continue
    # An alias may be repeated word for word.
    names[defined_name(line)] = line ~ /^using / ? line : file
  }
  close(root "/" file)
  delete names[""]

  folder = file
  sub(/\/[^\/]*$/, "", folder)
  stem = folder "/" target "-" substr(folder, match(folder, /[^\/]*$/)) "-unity"
  for (number = 1; clashes(stem number, names); ++number) continue
  for (name in names) owner[stem number, name] = names[name]
  print stem number ":" file
}

BEGIN { for (i = 1; i < ARGC; ++i) deal(ARGV[i]) }
