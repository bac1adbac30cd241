import {
  to       = cairn_policy.agent
  identity = { id = "pol_mfrggzdfmztwq2lknnwg" }
}
