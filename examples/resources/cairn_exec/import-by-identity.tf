import {
  to       = cairn_exec.count
  identity = { id = "cmd_mfrggzdfmztwq2lknnwg" }
}
