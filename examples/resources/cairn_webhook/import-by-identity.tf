import {
  to       = cairn_webhook.alerts
  identity = { id = "whk_mfrggzdfmztwq2lknnwg" }
}
