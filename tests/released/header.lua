-- Turns a release's moonwarp.h into a C program that depends on all that it declares. The program
-- builds only with a header that has each function, typedef and field, with the same type. It
-- prints each constant, size and offset, so two headers agree if it prints the same with both.
local header = {}

-- The declarations in a struct's body; those of an anonymous union are the struct's own.
local function fields(body)
  local list = {}
  for declaration in body:gsub("union%s*{", ""):gsub("}%s*;", ""):gmatch("%s*([^;]+);") do
    local name = declaration:match("%(%*([%w_]+)%)") or declaration:match("([%w_]+)[%[%]%w_]-%]$")
      or declaration:match("([%w_]+)$")
    assert(name and not declaration:gsub("%b()", ""):find("[,:{]"),
      "cannot read the field " .. declaration)
    list[#list + 1] = {declaration = declaration, name = name}
  end
  return list
end

local FIELD = [[
  {
    typedef DECLARATION;
    _Static_assert(__builtin_types_compatible_p(__typeof__(((STRUCT *)0)->FIELD), FIELD),
                   "STRUCT.FIELD has another type");
    SHOW(offsetof(STRUCT, FIELD));
  }]]

function header.probe(text)
  local code, uses, declarations = text:gsub("//[^\n]*", ""), {}, {}
  local function use(format, ...) uses[#uses + 1] = format:format(...) end
  for name, value in code:gmatch("\n#define (MW_[%w_]+) ([^\n]+)") do
    if name ~= "MW_VERSION" and not value:find("__attribute__") then use("  SHOW(%s);", name) end
  end
  for body, name in code:gmatch("enum%s*(%b{})%s*([%w_]*)") do
    for constant in body:gmatch("[{,]%s*([%a_][%w_]*)") do use("  SHOW(%s);", constant) end
    if name ~= "" then use("  SHOW(sizeof(%s));", name) end
  end
  for body, struct in code:gmatch("typedef struct[%w_%s]*(%b{})%s*([%w_]+);") do
    use("  SHOW(sizeof(%s));\n  SHOW(_Alignof(%s));", struct, struct)
    for _, field in ipairs(fields(body:sub(2, -2))) do
      use("%s", (FIELD:gsub("%u+", {DECLARATION = field.declaration, STRUCT = struct,
        FIELD = field.name})))
    end
  end
  -- C refuses a second declaration whose type differs. They follow main, which needs the first.
  for typedef in code:gmatch("\n(typedef[^{;]*;)") do declarations[#declarations + 1] = typedef end
  for prototype in code:gmatch("\nMW_API ([^;]*;)") do
    use("  (void)sizeof(&%s);", prototype:match("([%w_]+)%("))
    declarations[#declarations + 1] = prototype
  end
  return table.concat({
    "#include <moonwarp.h>", "#include <stdio.h>",
    '#define SHOW(what) printf("%s = %lld\\n", #what, (long long)(what))',
    "int main(void) {", table.concat(uses, "\n"), "}", table.concat(declarations, "\n"), "",
  }, "\n")
end

return header
