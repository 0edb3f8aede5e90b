-- Stands in for any algorithm's step to forget a counter.
local function step(k)
  call('UNLINK', KEYS[k])
  stored[k], heads[k], expiries[k], opened[k] = false, nil, nil, nil
  return 0, 0
end
