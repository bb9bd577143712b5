-- A test machine has no sound.
function love.conf(settings) settings.modules.audio = false end
