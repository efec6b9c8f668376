-- One exchange between an instance and a budget, which is one hash: a field `ledger`, and a field
-- for each holder of a lease. All times are microseconds on this server's clock.
--
-- The invariant: weight is either leased or booked, and is booked no earlier than it was spent. A
-- lease grows only while all leases and the window's bookings fit in the limit.
--
-- In a rollout, an earlier release's script works on the same hash. No field may change its meaning.

local key, id = KEYS[1], ARGV[1]
-- The numbers of the request and the answer travel as doubles in one string, which is much quicker.
local bucket_length, buckets, offers_credit, reserve_divisor, recount_every,
  sequence, limit, term, spent, recent, settled, kept, want, lightest, largest_lease,
  refund_bucket, refund, is_resuming, has_strays, resets
  = struct.unpack('<dddddddddddddddddddd', ARGV[2])

local RECOUNT_PER_FIELD = 1000
local KEY_OUTLIVES_BY = 60000000
local DAY = 86400000000
local floor = math.floor

-- Buckets of no length are the months of UTC. They count from March of the year 0, so that a leap
-- day is the last of its year.
local EPOCH_DAY = 719468

local function start_of(number)
  if bucket_length > 0 then return number * bucket_length end
  local year, month = floor(number / 12), number % 12
  local leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
  return (year * 365 + leap_days + floor((153 * month + 2) / 5) - EPOCH_DAY) * DAY
end

local function bucket_at(time)
  if bucket_length > 0 then return floor(time / bucket_length) end
  -- There are 4,800 months in 146,097 days, and none starts three days from where that puts it.
  local guess = floor((floor(time / DAY) + EPOCH_DAY + 3) * 4800 / 146097)
  return start_of(guess) > time and guess - 1 or guess
end

-- One HMGET would be quicker, but the rights that users have granted do not include it.
local function read(field)
  local packed = redis.call('HGET', key, field)
  return packed and cmsgpack.unpack(packed)
end

local stored = read('ledger')
local ledger = stored or {
  now = 0, shift = 0, counted_at = 0, booked = {}, leased = 0, wanted = 0, members = 0, starved = 0,
}
local before = stored and read(id)

-- A clock that is set back stands still instead.
local time = redis.call('TIME')
local clock = time[1] * 1000000 + time[2]
ledger.shift = math.max(ledger.shift, ledger.now - clock)
ledger.now = clock + ledger.shift
local now = ledger.now
local bucket = bucket_at(now)
local oldest = bucket - buckets + 1

-- The ledger keeps sums over the holders, so that most exchanges read only their own.
local function tally(holder, sign)
  ledger.leased = ledger.leased + sign * holder.lease
  if holder.expires > ledger.counted_at then
    ledger.wanted = ledger.wanted + sign * holder.want
    ledger.members = ledger.members + sign
    if holder.is_starved then ledger.starved = ledger.starved + sign end
  end
end

recount_every = math.max(recount_every, RECOUNT_PER_FIELD * (ledger.fields or 0))
if not stored then
  ledger.counted_at = now
elseif now >= ledger.counted_at + recount_every then
  ledger.leased, ledger.wanted, ledger.members, ledger.starved = 0, 0, 0, 0
  ledger.counted_at = now
  local fields = redis.call('HGETALL', key)
  ledger.fields = #fields / 2
  for index = 1, #fields, 2 do
    if fields[index] ~= 'ledger' then
      local holder = cmsgpack.unpack(fields[index + 1])
      -- A silent holder may have spent its lease at the last moment, so it counts for a window.
      if holder.expires < start_of(oldest) then
        redis.call('HDEL', key, fields[index])
        if fields[index] == id then before = nil end
      else
        tally(holder, 1)
      end
    end
  end
end

local function book(number, weight)
  ledger.booked[number] = math.max(0, (ledger.booked[number] or 0) + weight)
end

-- A request that timed out can arrive after the one that replaced it.
local is_overtaken = before and before.sequence >= sequence
if is_overtaken then
  redis.call('HSET', key, 'ledger', cmsgpack.pack(ledger))
  return redis.error_reply('OVERTAKEN by a later request')
end
if before then tally(before, -1) end
if before and before.expires > now then
  book(bucket, spent - before.spent)
  book(refund_bucket, -refund)
else
  -- It is new or has been away, or this server has lost its data. Of all that it has admitted
  -- since, only its last lease and its own window can still matter.
  before = before or { spent = settled, lease = 0 }
  book(bucket, math.min(spent - before.spent, before.lease + recent))
  if is_resuming == 1 then book(refund_bucket, -refund) end
end
if resets == 1 then ledger.booked = {} end

local room = limit
for number, weight in pairs(ledger.booked) do
  if number < oldest then ledger.booked[number] = nil else room = room - weight end
end

-- The time until `amount` has grown to `least` by bookings that leave, or until all have left.
local function until_grown(amount, least)
  local leaving = oldest
  while amount < least and leaving <= bucket do
    amount = amount + (ledger.booked[leaving] or 0)
    leaving = leaving + 1
  end
  return leaving == oldest and 0 or start_of(leaving - 1 + buckets) - now
end

local until_room = until_grown(room, lightest)
local watched = term == 0 and room - ledger.leased or room
local until_more = until_grown(watched, math.max(watched, 0) + 1)

-- Calls too heavy for the room that is left must not keep it from lighter ones.
if room > 0 and lightest > room then want, lightest = 0, 1 end

local wanted = ledger.wanted + want
local spare = room - wanted
-- A part for each other member, one for this one, and one that stays free for a newcomer.
local parts = (ledger.members + 2) * reserve_divisor
local share = 0
if spare > 0 then
  share = want + math.ceil(spare / parts)
elseif want > 0 then
  share = floor(room * want / wanted)
end
if want > 0 then share = math.max(share, lightest) end
-- Wants are forecasts. Until somebody really goes without, even the idle hold a little.
if ledger.starved == 0 then share = math.max(share, math.ceil(room / parts / 8)) end

local lease = math.min(share, largest_lease, room - ledger.leased)
if lease < lightest or term == 0 then lease = 0 end

-- The instance can spend what it kept until this answer arrives, so that stays leased for now.
local holder = {
  sequence = sequence, spent = spent, want = want, is_starved = want > 0 and lease == 0,
  lease = math.max(lease, kept), expires = now + term,
}
-- The key is extended with time to spare, so that most exchanges need not.
local needed_until = now + term + start_of(bucket + buckets) - start_of(bucket)
local extends = (ledger.kept_until or 0) < needed_until + KEY_OUTLIVES_BY / 2
if extends then ledger.kept_until = needed_until + KEY_OUTLIVES_BY end

if term > 0 or has_strays == 1 then
  tally(holder, 1)
  redis.call('HSET', key, 'ledger', cmsgpack.pack(ledger), id, cmsgpack.pack(holder))
else
  redis.call('HSET', key, 'ledger', cmsgpack.pack(ledger))
  redis.call('HDEL', key, id)
end
if extends then
  local lifetime = math.ceil((ledger.kept_until - now) / 1000)
  if redis.call('PTTL', key) < lifetime then redis.call('PEXPIRE', key, lifetime) end
end

local free, credit = room - ledger.leased, 0
if offers_credit == 1 and free >= 0 then credit = math.max(0, spare) end
return struct.pack('<dddddddd',
  bucket, lease, credit, start_of(bucket + 1) - now, until_room,
  math.max(room, 0), math.max(free, 0), until_more)
