import {
  to       = cairn_session.agent
  identity = { id = "ses_mfrggzdfmztwq2lknnwg" }
}
