-- Random reads, writes and assignments on a buffer of structs, against a Lua list of plain tables.
local mw = require "moonwarp"
local support = require "support"

local Inner = mw.struct {{"n", "u8"}, {"v", "vec2i"}}
local Outer = mw.struct {{"a", Inner}, {"n", "i16"}, {"b", Inner}, {"v", "vec2i"}}
local FIELDS = {
  [Outer] = Outer.fields, [Inner] = Inner.fields, vec2i = {{"x", "i32"}, {"y", "i32"}},
}
local LENGTH, STEPS, NAMES = 3, 3000, 12

local function build(of, number)
  if not FIELDS[of] then return number() end
  local made = {}
  for _, field in ipairs(FIELDS[of]) do made[field[1]] = build(field[2], number) end
  return made
end

local function copy(value)
  if type(value) ~= "table" then return value end
  local made = {}
  for key, part in pairs(value) do made[key] = copy(part) end
  return made
end

-- Calls `visit(table, path)` for a table and each one in it.
local function each_table(value, path, visit)
  if type(value) ~= "table" then return end
  visit(value, path)
  for key, part in pairs(value) do each_table(part, path .. "." .. key, visit) end
end

local function run(seed)
  math.randomseed(seed)
  local function number() return math.random(0, 255) end
  local function pick(list) return list[math.random(#list)] end
  local model = {}
  for i = 1, LENGTH do model[i] = build(Outer, number) end
  local b, names = mw.buffer(Outer, model), {}

  -- For each of the model's tables: its path, and the last step that copied it to another place.
  local paths, stored_at, refusals = {}, {}, 0
  local function note_path(value, path) paths[value] = path end
  each_table(model, "", note_path)
  local function is_attached(wanted)
    local found = false
    each_table(model, "", function(value) found = found or value == wanted end)
    return found
  end

  -- A detached element keeps only a copy of a field that has gone back to the buffer.
  local function leave_holders(field)
    for _, name in ipairs(names) do
      each_table(name.model, paths[name.model], function(holder, path)
        for key, part in pairs(holder) do
          if part == field then
            holder[key] = copy(field)
            each_table(holder[key], path .. "." .. key, note_path)
            each_table(holder[key], "", function(t) stored_at[t] = math.huge end)
          end
        end
      end)
    end
  end

  -- A place, as a holder and a key in both worlds: an element, a field view's element, or a field.
  local function place()
    local i, name = math.random(LENGTH), #names > 0 and math.random(3) > 1 and pick(names)
    if name then
      local field = pick(FIELDS[name.type])
      return name.real, field[1], name.model, field[1], field[2], name
    end
    local field = pick(FIELDS[Outer])
    if math.random(2) == 1 or not FIELDS[field[2]] then return b, i - 1, model, i, Outer end
    return b:field(field[1]), i - 1, model[i], field[1], field[2]
  end

  for step = 1, STEPS do
    local holder, key, model_holder, model_key, of, through = place()
    local source, path = #names > 0 and pick(names), paths[model_holder] .. "." .. model_key
    local has_moved = through and (stored_at[model_holder] or 0) > through.read_at
      and not is_attached(model_holder)
    if FIELDS[of] and math.random(2) == 1 then
      names[math.random(math.min(#names + 1, NAMES))] = {real = holder[key],
        model = model_holder[model_key], type = of, read_at = through and through.read_at or step}
    elseif has_moved then
      support.raises(function() holder[key] = build(of, number) end, "has been moved")
      refusals = refusals + 1
    elseif source and source.type == of then
      holder[key] = source.real
      local is_own = model_holder[model_key] == source.model
        or paths[source.model] == path and is_attached(model_holder)
      if not is_own then each_table(source.model, "", function(t) stored_at[t] = step end) end
      if is_own and model_holder[model_key] ~= source.model then
        each_table(source.model, "", function(t) stored_at[t] = nil end)
        leave_holders(source.model)
      end
      model_holder[model_key] = is_own and source.model or copy(source.model)
    else
      local value = build(of, number)
      holder[key], model_holder[model_key] = value, value
    end
    each_table(model_holder[model_key], path, note_path)
    if step % 10 == 0 then
      collectgarbage("step")
      assert.are.same(model, b:totable())
      for _, name in ipairs(names) do
        assert.are.same(name.model, copy(name.real))
        if name.type ~= "vec2i" then
          assert.are.equal(name.model == names[1].model, name.real == names[1].real)
        end
      end
    end
  end
  assert.is_true(refusals > 0)
end

describe("a buffer of structs, used at random,", function()
  it("is a list of tables on the host", function() run(1) end)

  it("is a list of tables in a thread", function()
    mw.thread(0, 0, {grid = 1, block = 1}):run(run, 2)
  end)
end)
