import {
  to       = cairn_checkpoint.prepared
  identity = { id = "ckp_mfrggzdfmztwq2lknnwg" }
}
