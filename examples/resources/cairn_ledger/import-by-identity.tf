import {
  to       = cairn_ledger.billing
  identity = { id = "led_mfrggzdfmztwq2lknnwg" }
}
