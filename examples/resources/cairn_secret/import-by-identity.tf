import {
  to       = cairn_secret.payments
  identity = { id = "sec_mfrggzdfmztwq2lknnwg" }
}
