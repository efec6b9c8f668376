-- One exchange between an instance and a budget, which is one hash: a field `ledger`, and a field
-- for each holder of a lease. All times are microseconds on this server's clock.
--
-- The invariant: weight is either leased or booked, and is booked no earlier than it was spent. A
-- lease grows only while all leases and the window's bookings fit in the limit.

local key, id = KEYS[1], ARGV[1]
local numbers = {}
for index = 2, #ARGV do numbers[index - 1] = tonumber(ARGV[index]) end
local bucket_length, buckets, offers_credit, reserve_divisor,
  sequence, limit, term, spent, recent, kept, want, lightest,
  refund_bucket, refund = unpack(numbers)

local RECOUNT_EVERY = 100000
local KEY_OUTLIVES_BY = 60000000

local function read(field)
  local packed = redis.call('HGET', key, field)
  return packed and cmsgpack.unpack(packed)
end

local ledger = read('ledger') or { now = 0, shift = 0, counted_at = 0, booked = {} }

-- A clock that is set back stands still instead.
local time = redis.call('TIME')
local clock = time[1] * 1000000 + time[2]
ledger.shift = math.max(ledger.shift, ledger.now - clock)
ledger.now = clock + ledger.shift
local now = ledger.now
local bucket = math.floor(now / bucket_length)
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

if now >= ledger.counted_at + RECOUNT_EVERY then
  ledger.leased, ledger.wanted, ledger.members, ledger.starved = 0, 0, 0, 0
  ledger.counted_at = now
  local fields = redis.call('HGETALL', key)
  for index = 1, #fields, 2 do
    if fields[index] ~= 'ledger' then
      local holder = cmsgpack.unpack(fields[index + 1])
      -- A silent holder may have spent its lease at the last moment, so it counts for a window.
      if holder.expires < oldest * bucket_length then
        redis.call('HDEL', key, fields[index])
      else
        tally(holder, 1)
      end
    end
  end
end

local function book(number, weight)
  ledger.booked[number] = math.max(0, (ledger.booked[number] or 0) + weight)
end

local before = read(id)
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
  before = before or { spent = 0, lease = 0 }
  book(bucket, math.min(spent - before.spent, before.lease + recent))
end

local room = limit
for number, weight in pairs(ledger.booked) do
  if number < oldest then ledger.booked[number] = nil else room = room - weight end
end

local until_room = 0
local leaving, later_room = oldest, room
while later_room < lightest and leaving <= bucket do
  later_room = later_room + (ledger.booked[leaving] or 0)
  until_room = (leaving + buckets) * bucket_length - now
  leaving = leaving + 1
end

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
  share = math.floor(room * want / wanted)
end
if want > 0 then share = math.max(share, lightest) end
-- Wants are forecasts. Until somebody really goes without, even the idle hold a little.
if ledger.starved == 0 then share = math.max(share, math.ceil(room / parts / 8)) end

local lease = math.min(share, room - ledger.leased)
if lease < lightest or term == 0 then lease = 0 end

-- The instance can spend what it kept until this answer arrives, so that stays leased for now.
local holder = {
  sequence = sequence, spent = spent, want = want, is_starved = want > 0 and lease == 0,
  lease = math.max(lease, kept), expires = now + term,
}
tally(holder, 1)
local credit = 0
if offers_credit == 1 and ledger.leased <= room then credit = math.max(0, spare) end

redis.call('HSET', key, 'ledger', cmsgpack.pack(ledger), id, cmsgpack.pack(holder))
local lifetime = math.ceil((term + buckets * bucket_length + KEY_OUTLIVES_BY) / 1000)
if redis.call('PTTL', key) < lifetime then redis.call('PEXPIRE', key, lifetime) end

return { bucket, lease, credit, (bucket + 1) * bucket_length - now, until_room }
