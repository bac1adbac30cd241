import {
  to       = cairn_restore.incident
  identity = { id = "rst_mfrggzdfmztwq2lknnwg" }
}
