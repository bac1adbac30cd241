import {
  to       = cairn_fork.attempt["quick"]
  identity = { id = "ses_mfrggzdfmztwq2lknnwg" }
}
