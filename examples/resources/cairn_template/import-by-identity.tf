import {
  to       = cairn_template.web
  identity = { id = "tpl_mfrggzdfmztwq2lknnwg" }
}
