-- Threads that wait for one another on the `lua` device: a warp, a block, a cluster or a grid.

---@class moonwarp.Meeting  The threads that have reached one collective call.
---@field kind string  The intrinsic's name.
---@field mask integer?  In a warp, the lanes that are to take part.
---@field present integer  Those that have come, as a mask or a count, like the team's `live`.
---@field threads moonwarp.Thread[]
---@field values table<integer, any>  What each brought, by its number in the team.
---@field result any  For the first thread that leaves to fill in.

---@class moonwarp.Team
---@field live integer  The threads that have not returned: a mask for a warp, else a count.
---@field meetings moonwarp.Meeting[]  Those that still wait for someone.
local Team = {}
Team.__index = Team

---@param live integer
---@return moonwarp.Team
function Team.new(live)
  return setmetatable({live = live, meetings = {}}, Team)
end

---Lets go the threads of each meeting that nobody is missing from.
function Team:release()
  for n = #self.meetings, 1, -1 do
    local meeting = self.meetings[n]
    if meeting.present == self.live & (meeting.mask or -1) then
      table.remove(self.meetings, n)
      for _, thread in ipairs(meeting.threads) do thread:wake() end
    end
  end
end

---@param kind string
---@param mask integer?
---@return moonwarp.Meeting
function Team:find(kind, mask)
  for _, meeting in ipairs(self.meetings) do
    if meeting.kind == kind and meeting.mask == mask then return meeting end
  end
  local meeting = {kind = kind, mask = mask, present = 0, threads = {}, values = {}}
  table.insert(self.meetings, meeting)
  return meeting
end

---Waits until every live thread, or every live lane of `mask`, has made the same call.
---@param thread moonwarp.Thread
---@param kind string
---@param value any
---@param mask integer?  Required of a warp, and of nothing else.
---@return moonwarp.Meeting
function Team:meet(thread, kind, value, mask)
  local meeting = self:find(kind, mask)
  local lane = thread.number % 32
  meeting.present = meeting.present + (mask and 1 << lane or 1)
  meeting.values[mask and lane or thread.number] = value
  table.insert(meeting.threads, thread)
  self:release()
  thread:sleep(kind)
  return meeting
end

---Stops waiting for a thread that has returned.
---@param share integer  Its part of `live`.
function Team:leave(share)
  self.live = self.live - share
  self:release()
end

return Team
