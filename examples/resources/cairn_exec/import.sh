# By session and command ID, while the guest remembers the command. It does not keep
# env, triggers or output, so a configuration that has them plans another run.
terraform import cairn_exec.count agent/cmd_mfrggzdfmztwq2lknnwg
