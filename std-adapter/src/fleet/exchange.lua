-- Makes an exchange with the ledger of each key, which is the field `ledger` of a hash. All times are
-- microseconds on this server's clock.
--
-- The invariant: weight is either leased or booked, and is booked no earlier than it was admitted. So
-- while both together fit in the limit, no span of the window's length holds more than that.
--
-- A ledger is a header, its leases by age, and its tallies in the order in which they leave the window.
-- Servers keep this form, so a change needs a new version and a migration.

-- The weight of each call that asks follows it, and then each refund.
local REQUEST, REQUEST_SIZE = '<ddddddddddddddc8c8BBH', 132
-- Any other order but 0 only has the ledger written.
local RESET, SWEEP = 1, 2

-- No MessagePack starts with this byte, so an earlier release's script fails instead of misreading it.
local MARK, VERSION = 193, 3
local HEADER, HEADER_SIZE = '<BBdddddddddH', 76
-- An id, a weight, when it lapses, and when its weight would then leave the window.
local LEASE, LEASE_SIZE = '<c8ddd', 32
-- When it leaves the window, and its weight.
local TALLY, TALLY_SIZE = '<dd', 16
local MAX_TALLIES, MAX_LEASES = 200, 1000
-- To renew a smaller one would cost more than to ask for each call.
local LEAST_LEASE = 3
-- All leases hold at most a 25th of the limit, and a tally rounds by at most a 50th. So do the leases
-- that are booked late, and together these refuse nobody who stays under nine tenths.
local LEASED_PART, TALLY_PART = 25, 50
local MINUTE, DAY = 60000000, 86400000000
local floor, max, min, pack, unpack = math.floor, math.max, math.min, struct.pack, struct.unpack

local time = redis.call('TIME')
local clock = time[1] * 1000000 + time[2]

-- Of the exchange that is being made.
local length, buckets, margin, limit, now, used, opened, tallies, is_changed

-- Buckets of no length are the months of UTC. They count from March of the year 0, so that a leap day
-- is the last of its year.
local function start_of(bucket)
  if length > 0 then return bucket * length end
  local year, month = floor(bucket / 12), bucket % 12
  local leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
  return (year * 365 + leap_days + floor((153 * month + 2) / 5) - 719468) * DAY
end

-- When weight that is booked at `moment` leaves the window. Without buckets, `length` is the window's.
local function leaves_at(moment)
  if buckets == 0 then return moment + length + margin end
  if length > 0 then return start_of(floor(moment / length) + buckets) end
  -- There are 4,800 months in 146,097 days, and none starts three days from where that puts it.
  local guess = floor((floor(moment / DAY) + 719468 + 3) * 4800 / 146097)
  return start_of(start_of(guess) > moment and guess or guess + 1)
end

local function book(weight, leaves)
  if weight <= 0 or leaves <= now then return end
  used, is_changed = used + weight, true
  -- It goes before any debt.
  local cut, before_leaves, before = #tallies, nil, nil
  while cut > 0 do
    before_leaves, before = unpack(TALLY, tallies, cut - TALLY_SIZE + 1)
    if before_leaves <= leaves then break end
    cut = cut - TALLY_SIZE
  end
  local is_near = cut > 0 and buckets == 0 and before + weight <= limit / TALLY_PART
    and leaves < opened + length / TALLY_PART
  if is_near or cut > 0 and (leaves == before_leaves or #tallies >= MAX_TALLIES * TALLY_SIZE) then
    tallies = tallies:sub(1, cut - TALLY_SIZE) .. pack(TALLY, leaves, before + weight) .. tallies:sub(cut + 1)
  else
    tallies = tallies:sub(1, cut) .. pack(TALLY, leaves, weight) .. tallies:sub(cut + 1)
    opened = min(leaves, now + length + margin)
  end
end

-- The time until at most `goal` is booked, or 0 if that is so now.
local function until_down_to(goal)
  local left, index, tally_leaves = used, 1, now
  while left > goal and index < #tallies do
    local weight
    tally_leaves, weight, index = unpack(TALLY, tallies, index)
    left = left - weight
  end
  return tally_leaves - now
end

local function exchange(key, request)
  local old_bucket, term, known_epoch, own, own_leaves, spent, kept, want, alone, owed, old_lease, new_lease
  local order, has_ttl, asks
  length, buckets, margin, old_bucket, limit, term, known_epoch, own, own_leaves, spent, kept, want, alone, owed,
    old_lease, new_lease, order, has_ttl, asks = unpack(REQUEST, request)

  local stored = redis.call('HGET', key, 'ledger')
  local is_current = stored and stored:byte(1) == MARK
  local needed_until, seen, shift, born, epoch, leased, kept_until, leases, old = 0, 0, 0, 0, 0, 0, 0, '', nil
  used, opened, tallies, is_changed = 0, 0, '', order ~= 0
  if is_current then
    local _, version, count
    _, version, needed_until, seen, shift, born, epoch, used, leased, opened, kept_until, count =
      unpack(HEADER, stored)
    if version ~= VERSION then return redis.error_reply('VERSION of the ledger is unknown') end
    leases = stored:sub(HEADER_SIZE + 1, HEADER_SIZE + count * LEASE_SIZE)
    tallies = stored:sub(HEADER_SIZE + count * LEASE_SIZE + 1)
  elseif stored then
    old = cmsgpack.unpack(stored)
    seen, shift = old.now, old.shift
  end

  -- A clock that is set back carries on instead.
  shift = max(shift, seen - clock)
  now = clock + shift

  if order == SWEEP then
    return is_current and needed_until <= now and redis.call('HDEL', key, 'ledger') or 0
  end

  -- A refund from before its epoch gives nothing.
  if not is_current then born, epoch = now, now end
  local leaves = leaves_at(now)

  if old then
    local numbers = {}
    for number in pairs(old.booked) do numbers[#numbers + 1] = number end
    table.sort(numbers)
    for _, number in ipairs(numbers) do
      local by_end = buckets == 0 and leaves_at(min(now, (number + 1) * old_bucket))
      book(old.booked[number], by_end or start_of(number + buckets))
    end
    -- Their holders will not report what they have spent of them.
    book(old.leased or 0, leaves)
    local fields = redis.call('HGETALL', key)
    for index = 1, #fields, 2 do redis.call('HDEL', key, fields[index]) end
    is_changed = true
  end

  local first = 1
  while first < #tallies do
    local tally_leaves, weight = unpack(TALLY, tallies, first)
    if tally_leaves > now then break end
    used, first = used - weight, first + TALLY_SIZE
  end
  if first > 1 then tallies = tallies:sub(first) end

  -- A silent holder may have spent all of its lease at the last moment.
  while #leases > 0 do
    local _, weight, lapses, lease_leaves = unpack(LEASE, leases)
    if lapses > now then break end
    leases, leased = leases:sub(LEASE_SIZE + 1), leased - weight
    book(weight, lease_leaves)
  end

  -- The server has lost the ledger that the instance knew, and each instance restores its own part.
  local is_lost = known_epoch > 0 and born > known_epoch
  if is_lost then book(own, own_leaves) end

  -- Otherwise a lease that is not found has been booked whole, by its lapse or by a copy of this report.
  local at = #leases > 0 and leases:find(old_lease, 1, true)
  if at and at % LEASE_SIZE == 1 then
    local _, weight = unpack(LEASE, leases, at)
    leases, leased, is_changed = leases:sub(1, at - 1) .. leases:sub(at + LEASE_SIZE), leased - weight, true
    book(spent, leaves)
  else
    kept = 0
    if is_lost then book(spent, leaves) end
  end
  book(alone, leaves)

  -- What is owed past the limit is a debt, which fills the windows after this one.
  local debt = buckets == 0 and limit > 0 and max(0, min(owed, used + owed - limit)) or 0
  book(owed - debt, leaves)
  if debt > 0 then
    local windows = floor(debt / limit)
    book(windows * limit, min(leaves + windows * length, 2 ^ 52))
    book(debt % limit, min(leaves + (windows + 1) * length, 2 ^ 52))
  end

  -- The weight was booked in the first tally that leaves no earlier than its receipt says, or in a later one.
  for position = REQUEST_SIZE + 4 * asks + 1, #request, 24 do
    local receipt, receipt_epoch, weight = unpack('<ddd', request, position)
    local index = receipt > now and receipt_epoch == epoch and 1 or #tallies
    while weight > 0 and index < #tallies do
      local tally_leaves, held = unpack(TALLY, tallies, index)
      local given = tally_leaves >= receipt and min(weight, held) or 0
      if given > 0 then
        local rest = held > given and pack(TALLY, tally_leaves, held - given) or ''
        tallies = tallies:sub(1, index - 1) .. rest .. tallies:sub(index + TALLY_SIZE)
        used, weight, index, is_changed = used - given, weight - given, index + #rest, true
      else
        index = index + TALLY_SIZE
      end
    end
  end

  if order == RESET then tallies, used, epoch = '', 0, max(now, epoch + 1) end

  local grants, granted, lightest_refused = '', 0, 0
  for position = REQUEST_SIZE + 1, REQUEST_SIZE + 4 * asks, 4 do
    local weight = unpack('<I4', request, position)
    local fits = used + leased + kept + granted + weight <= limit
    grants = grants .. (fits and '1' or '0')
    if fits then
      granted = granted + weight
    elseif lightest_refused == 0 or weight < lightest_refused then
      lightest_refused = weight
    end
  end
  book(granted, leaves)

  -- An equal part for each holder and for one more, and less as the room runs out.
  local holders, most = #leases / LEASE_SIZE, floor(limit / LEASED_PART)
  local part = min(math.ceil(most / (holders + 2)), most - leased, floor((limit - used - leased) / 2))
  local lease = holders < MAX_LEASES and part >= LEAST_LEASE and max(kept, min(want, part)) or kept
  if lease > 0 then
    leases = leases .. pack(LEASE, new_lease, lease, now + term, leaves_at(now + term))
    leased, is_changed = leased + lease, true
  end

  if is_changed then
    needed_until = #tallies > 0 and unpack(TALLY, tallies, #tallies - TALLY_SIZE + 1) or now
    if #leases > 0 then needed_until = max(needed_until, (unpack('<d', leases, #leases - 7))) end
    -- A key without a time to live is safe from eviction, and is swept out by the instances instead.
    local extends = has_ttl == 1 and kept_until <= needed_until
    if extends then
      kept_until = needed_until + MINUTE
    elseif has_ttl == 0 and kept_until > 0 then
      kept_until = 0
      redis.call('HDEL', key, 'ledger')
    end
    local header = pack(HEADER, MARK, VERSION, needed_until, now, shift, born, epoch, used, leased, opened,
      kept_until, #leases / LEASE_SIZE)
    redis.call('HSET', key, 'ledger', header .. leases .. tallies)
    if extends then redis.call('PEXPIRE', key, string.format('%d', (kept_until - now) / 1000)) end
  end

  local until_room = until_down_to(limit - max(lightest_refused, 1))
  local until_more = until_down_to(min(used, limit) - 1)
  return pack('<ddddddd', clock, leaves, epoch, used, lease, until_room, until_more) .. grants
end

if #KEYS == 1 then return { exchange(KEYS[1], ARGV[1]) } end

-- One key's fault is no other's.
local answers = {}
for index, key in ipairs(KEYS) do
  local is_done, answer = pcall(exchange, key, ARGV[index])
  answers[index] = is_done and answer or redis.error_reply('FAILED for this key')
end
return answers
