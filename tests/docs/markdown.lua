-- Finds the examples and links in a page, and compares output with what the page shows.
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

-- Each relative link as {file, anchor}. `file` is empty in a link within the page.
function markdown.links(page)
  local links = {}
  for target in page:gsub("```.-```", ""):gsub("`.-`", ""):gmatch("%]%(([^):]+)%)") do
    links[#links + 1] = {file = target:match("^[^#]*"), anchor = target:match("#(.*)")}
  end
  return links
end

-- The set of anchors that GitHub makes of a page's headings.
function markdown.anchors(page)
  local anchors = {}
  for heading in ("\n" .. page):gsub("```.-```", ""):gmatch("\n#+ ([^\n]*)") do
    anchors[heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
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
