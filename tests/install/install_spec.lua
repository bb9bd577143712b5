-- Installs from the tarball, from a git clone and by LuaRocks, removes the source, and uses what
-- is left from another folder.
local mw = require "moonwarp"
local support = require "support"

local MAIN_JOB = [[
local mw = require "moonwarp"
local kernel = mw.kernel(function(a, x, y)
  local i = mw.global_x()
  if i < #y then y[i] = a * x[i] + y[i] end
end)
local function saxpy(x, y) kernel:launch({cover = #y}, 2.5, x, y) end
local y = mw.zeros("f32", 3)
saxpy(mw.buffer("f32", {1, 2, 3}), y)
print(y[2], require("moonwarp.kernels").sum(y))
return {saxpy = saxpy}
]]
local ANSWER = "7.5\t15.0\n"

local scratch = support.temp_dir()
local prefix = scratch .. "/my prefix"

-- For every script here, with nothing from the make that runs the suite.
local VARIABLES = {
  root = support.root, prefix = prefix, objects = scratch .. "/objects",
  job = support.write(scratch .. "/job.lua", MAIN_JOB), name = "moonwarp-" .. mw.version,
  MAKEFLAGS = false, MAKELEVEL = false, PREFIX = false, DESTDIR = false, BUILD = false,
  SANITIZE = false, WERROR = false, CFLAGS = "-O0",
}

local function sh(script, env)
  env = env or {}
  for name, value in pairs(VARIABLES) do env[name] = value end
  return support.succeeds(
    support.exec({"sh", "-ec", script}, {cwd = scratch, env = env, timeout = 800}))
end

local installed

-- A plain run starts from the objects of the build under test. Their .d files name every source and
-- header, so make still fails if the tarball lacks one. A thorough run builds from nothing.
local reuses_build = not support.thorough and support.build == support.root .. "/build"

local function need_installation()
  support.need_source()
  support.skip_unless(not support.sanitized, "installing is tested without sanitizers")
  installed = installed or sh([[
    make -C "$root" dist BUILD="$PWD/dist"
    tar -xzf "dist/$name.tar.gz"
    if [ "$reuses_build" ]; then
      mkdir -p "$name/build/obj"
      cp -R "$root/build/obj/src" "$name/build/obj"
    fi
    make -C "$name" -j"$(nproc)"
    if command -v mpicc; then make -C "$name" mpi; fi
    (umask 077 && make -C "$name" install PREFIX="$prefix")
    mv "$name/build" "$objects"
    rm -r "$name"]], {reuses_build = reuses_build and "yes"})
end

-- The other builds start from that one's objects.
local SEED = [[
  seed() { mkdir -p "$1" && cp -R "$objects/gen" "$1" && cp -R "$objects/obj" "$1"; }
]]

local function public_functions()
  local header, names = support.read(support.root .. "/include/moonwarp.h"), {}
  for name in header:gmatch("\nMW_API [^(]-([%w_]+)%(") do names[#names + 1] = name end
  table.sort(names)
  return table.concat(names, "\n") .. "\n"
end

describe("an installation from the tarball", function()
  it("has its files, and all can read them", function()
    need_installation()
    for _, path in ipairs {
      "bin/moonwarp", "include/moonwarp.h", "lib/libmoonwarp.a", "lib/libmoonwarp.so",
      "lib/libmoonwarp.so.0", "lib/pkgconfig/moonwarp.pc", "lib/lua/5.4/moonwarp.so",
      "share/man/man1/moonwarp.1", "share/moonwarp/annotations/moonwarp.lua",
      "share/moonwarp/annotations/moonwarp/kernels.lua", "share/doc/moonwarp/reference.md",
    } do
      assert.is_true(support.exists(prefix .. "/" .. path), path)
    end
    assert.equal("", sh 'find "$prefix" ! -perm -o+r')
  end)

  it("runs the main job from the command and from a stock Lua", function()
    need_installation()
    assert.equal(ANSWER, sh '"$prefix/bin/moonwarp" "$job"')
    assert.equal(ANSWER, sh('lua5.4 "$job"', {LUA_CPATH = prefix .. "/lib/lua/5.4/?.so"}))
  end)

  it("runs it from LuaJIT, whose module finds the library", function()
    need_installation()
    support.need_program("luajit")
    local host = [[luajit -e 'require "moonwarp_ffi".open():load_file(os.getenv "job")']]
    assert.equal(ANSWER, sh(host, {LUA_PATH = prefix .. "/share/lua/5.1/?.lua"}))
  end)

  it("runs it on cuda", function()
    need_installation()
    if not support.has_gpu then support.need_standin() end
    assert.equal(ANSWER, sh '"$prefix/bin/moonwarp" --device cuda "$job"')
  end)

  it("tests itself", function()
    need_installation()
    support.contains(sh '"$prefix/bin/moonwarp" --selftest', "result: passed on cpu")
  end)

  it("finds its MPI module", function()
    need_installation()
    support.need_program("mpicc")
    assert.equal("1\n", sh([["$prefix/bin/moonwarp" -e 'print(require("moonwarp.mpi").size)']],
      {OMPI_MCA_btl = "self", OMPI_MCA_pml = "ob1", OMPI_MCA_ess_singleton_isolated = "1"}))
  end)

  it("has a soname, and exports just what the header declares", function()
    need_installation()
    support.contains(sh 'readelf -d "$prefix/lib/libmoonwarp.so"', "soname: [libmoonwarp.so.0]")
    for _, listing in ipairs {'-D "$prefix/lib/libmoonwarp.so"', '"$prefix/lib/libmoonwarp.a"'} do
      assert.equal(public_functions(),
        sh("nm -g --defined-only " .. listing .. " | awk 'NF == 3 { print $3 }' | LC_ALL=C sort"))
    end
  end)

  it("builds a C++ host by pkg-config, with either library", function()
    need_installation()
    local output = sh([[
      eval c++ -std=c++11 -Wall -Wextra -pedantic -Werror "$(pkg-config --cflags moonwarp)" \
        -c '"$root/tests/install/host.cpp"'
      eval c++ host.o "$(pkg-config --libs moonwarp)" -o shared
      archive=$(pkg-config --static --libs moonwarp | sed 's/-lmoonwarp/-l:libmoonwarp.a/')
      eval c++ host.o "$archive" -o static
      LD_LIBRARY_PATH="$prefix/lib" ./shared "$job"
      ./static "$job"
      pkg-config --modversion moonwarp]], {PKG_CONFIG_PATH = prefix .. "/lib/pkgconfig"})
    assert.equal((ANSWER .. "7.5 " .. mw.version .. "\n"):rep(2) .. mw.version .. "\n", output)
  end)

  it("builds that host by CMake's find_package, with either library, after it is moved", function()
    need_installation()
    support.need_program("cmake")
    local output = sh([[
      mv "$prefix" "moved prefix"
      trap 'mv "moved prefix" "$prefix"' EXIT
      cmake -S "$root/tests/install" -B hosts -DCMAKE_PREFIX_PATH="$PWD/moved prefix" \
        -DVERSION="${name#*-}" -DCMAKE_CXX_COMPILER_WORKS=ON >&2
      cmake --build hosts >&2
      hosts/shared "$job"
      hosts/static "$job"
      for host in shared static; do readelf -d hosts/$host | grep -c libmoonwarp || true; done]])
    assert.equal((ANSWER .. "7.5 " .. mw.version .. "\n"):rep(2) .. "1\n0\n", output)
  end)

  it("has a man page with every option, and an example that runs", function()
    need_installation()
    local page = support.read(prefix .. "/share/man/man1/moonwarp.1"):gsub("\\%-", "-")
    support.contains(page, "Moonwarp " .. mw.version)
    for option in support.succeeds(support.run {"--help"}):gmatch(" (%-[%w-]+)") do
      support.contains(page, " " .. option)
    end
    assert.equal("144.0\n", support.succeeds(support.run_script(page:match("%.EX\n(.*)%.EE"))))
  end)
end)

describe("a git clone", function()
  it("installs under DESTDIR, and uninstalls to the last file", function()
    need_installation()
    support.skip_unless(support.exists(support.root .. "/.git"), "this is not a git checkout")
    local output = sh(SEED .. [[
      exec 3>&1 >/dev/null
      git clone -q "$root" clone
      tar -xzf "dist/$name.tar.gz"
      seed clone/build
      # The objects are of the working tree, so what differs in the commit is built again.
      git -C "$root" diff -z --name-only HEAD | (cd clone && xargs -0 -r touch -c)
      for stage in kept removed; do
        make -C clone -j"$(nproc)" install DESTDIR="$PWD/$stage" PREFIX=/opt/mw LIBDIR=lib64
      done
      touch removed/opt/mw/bin/neighbour
      make -C clone uninstall DESTDIR="$PWD/removed" PREFIX=/opt/mw LIBDIR=/opt/mw/lib64
      exec >&3
      git -C clone status --porcelain
      rm -rf clone "$name"
      kept/opt/mw/bin/moonwarp "$job"
      head -n 2 kept/opt/mw/lib64/pkgconfig/moonwarp.pc
      find removed ! -type d -o -iname '*moonwarp*']])
    assert.equal(ANSWER .. "prefix=/opt/mw\nlibdir=${prefix}/lib64\nremoved/opt/mw/bin/neighbour\n",
      output)
  end)
end)

describe("LuaRocks", function()
  it("makes the module from the rockspec", function()
    need_installation()
    support.need_program("luarocks")
    assert.equal(ANSWER, sh(SEED .. [[
      tar -xzf "dist/$name.tar.gz"
      seed "$name/build/rock"
      test -e "$name/$name-1.rockspec"
      (cd "$name" && luarocks --lua-version 5.4 --tree ../rocks make --deps-mode none >&2)
      rm -r "$name"
      eval "$(luarocks --lua-version 5.4 --tree rocks path)"
      lua5.4 "$job"]]))
  end)
end)
