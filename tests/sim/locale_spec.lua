-- The simulator reads and writes numbers as a GPU does, whatever the host's locale.
local support = require "support"

describe("under a locale with a decimal comma", function()
  it("PTX decimals are read, and printf writes a point", function()
    support.need_nvrtc()
    support.need_program("localedef")
    local folder = support.temp_dir()
    local source = support.write(folder .. "/comma",
      'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
    support.exec {"localedef", "-c", "-i", source, folder .. "/xx_XX"} -- it warns of the rest
    local result = support.run_script([[
      local mw = require "moonwarp"
      assert(os.setlocale("xx_XX", "numeric"))
      local k = mw.module [=[__global__ void k() {
        double x;
        asm("mov.f64 %0, 1234.5;" : "=d"(x));
        printf("%.2f|%e|%g|%8.1f|%a\n", x, x, x, x, x);
      }]=]
      k:kernel("k"):launch {grid = 1, block = 1}
      mw.sync()
      print(("%.1f"):format(1.5))]], {device = "sim", env = {LOCPATH = folder}})
    assert.are.equal("1234.50|1.234500e+03|1234.5|  1234.5|0x1.34ap+10\n1,5\n",
      support.succeeds(result))
  end)
end)
