# Reports each #include that points the wrong way, and exits 1 if there is one.
# Usage: awk -f check-includes.awk includes.def src/FILE...

# Whether `path` is `place`, or lies in it. A place may leave out a file's ending.
function within(path, place) {
  return path == place || index(path, place "/") == 1 || index(path, place ".") == 1
}

# The longest row that `path` is within, or "".
function row_of(path,    row, best) {
  for (row in allowed) if (within(path, row) && length(row) > length(best)) best = row
  return best
}

function may_include(row, target,    count, places, i) {
  if (within(target, "base") || row_of(target) == row) return 1
  count = split(allowed[row], places, " ")
  for (i = 1; i <= count; i++) if (within(target, places[i])) return 1
  return 0
}

function complain(problem) {
  print FILENAME ":" FNR ": " problem
  failed = 1
}

NR == FNR {
  if (NF > 0 && $1 !~ /^#/) { row = $1; $1 = ""; allowed[row] = $0 }
  next
}

FNR == 1 {
  path = FILENAME
  sub(/^(.*\/)?src\//, "", path)
  row = row_of(path)
  if (row == "") complain("its folder has no line in includes.def")
}

row != "" && match($0, /^[ \t]*#[ \t]*include[ \t]*[<"]/) {
  header = substr($0, RLENGTH + 1)
  is_ours = substr($0, RLENGTH, 1) == "\""
  sub(/[>"].*/, "", header)
  if (header ~ /(^|\/)(lua|lauxlib|lualib|luaconf)\.h$/) target = "lua"
  else if (header == "moonwarp.h") target = "api"
  else if (is_ours || row_of(header) != "" && header ~ /\//) target = header
  else next
  if (header ~ /\.\./ || !may_include(row, target)) complain(row " may not include " header)
}

END { exit failed }
