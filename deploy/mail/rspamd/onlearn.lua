-- Adds onlearn's score to rspamd's, as the symbol ONLEARN. While onlearn is down or undertrained it adds nothing.

local host, port = '127.0.0.1', 783
-- What a sure verdict adds or takes off. rspamd marks spam from 6.
local most = 7.0
-- Which part of a recipient's address is their name in Dovecot: 'addr' for all of it, 'user' for the local part.
local name_part = 'addr'

local logger = require 'rspamd_logger'
local tcp = require 'rspamd_tcp'

local function check(task)
  local content, recipients = task:get_content(), task:get_recipients('smtp') or {}
  -- Several recipients share one verdict.
  local user = #recipients == 1 and recipients[1][name_part]:gsub('%c', '') or ''
  local head = string.format('SYMBOLS SPAMC/1.5\r\nUser: %s\r\nContent-length: %d\r\n\r\n', user, #content)

  local function on_reply(problem, data)
    local reply = problem and '' or tostring(data)
    local score = tonumber(reply:match('Spam: %a+ ; (%-?[%d.]+) /'))
    if not score then
      logger.warnx(task, 'no verdict from onlearn: %s', problem or reply)
    elseif not reply:find('ONLEARN_UNDERTRAINED', 1, true) then
      task:insert_result('ONLEARN', math.max(-1, math.min(1, score / 10)), tostring(score))
    end
  end

  tcp.request({ task = task, host = host, port = port, data = { head, content }, timeout = 5, callback = on_reply })
end

rspamd_config:register_symbol({
  name = 'ONLEARN',
  callback = check,
  score = most,
  group = 'onlearn',
  description = "onlearn's verdict",
})
