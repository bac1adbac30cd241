# By ID, for as long as the session exists. A read-only token cannot import one.
terraform import cairn_exec.count cmd_mfrggzdfmztwq2lknnwg
