-- Finds the examples in a page, and compares output with what the page shows.
local markdown = {}

-- Each fenced block as {language, words, line, text}. `words` holds the rest of the fence's line:
-- `file=a.lua` as words.file, and `sim` as words.sim = true.
function markdown.blocks(page)
  local blocks, open, number = {}, nil, 0
  for line in page:gmatch("([^\n]*)\n") do
    number = number + 1
    local info = line:match("^%s*```(.*)")
    if info and not open then
      open = {language = info:match("^%S*"), words = {}, line = number + 1, text = ""}
      for key, value in info:gmatch("%s(%w+)=?(%S*)") do open.words[key] = value == "" or value end
    elseif info then
      blocks[#blocks + 1], open = open, nil
    elseif open then
      open.text = open.text .. line .. "\n"
    end
  end
  return blocks
end

local function squeeze(text)
  return (text:gsub("%s+", " "):gsub("^ ", ""):gsub(" $", ""))
end

-- Whether `actual` is `shown`, apart from spacing; "..." in `shown` stands for anything.
function markdown.matches(shown, actual)
  local pattern = squeeze(shown):gsub("%p", "%%%0"):gsub(" ?%%%.%%%.%%%. ?", ".-")
  return squeeze(actual):find("^" .. pattern .. "$") ~= nil
end

return markdown
