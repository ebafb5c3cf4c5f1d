require ["copy", "environment", "imapsieve", "special-use", "variables", "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "to" "${1}"; }
if environment :matches "vnd.dovecot.mailbox-from" "?*" { set "from" "${0}"; }

# Mailboxes are known by their special use. The names are for those that a mail reader made without one.
if anyof (specialuse_exists "${to}" "\\Junk", string :is "${to}" ["Junk", "Spam", "Junk E-mail", "Junk Email"]) {
  pipe :copy "teach" ["spam", "${user}"];
  stop;
}

# Deleting spam moves it out of Junk too, and does not make it ham.
if anyof (
  string :is "${from}" "",
  specialuse_exists "${to}" "\\Trash",
  string :matches "${to}" ["*Trash", "*Deleted Items", "*Deleted Messages", "*Papierkorb", "*Corbeille", "*Papelera"]
) {
  stop;
}

if anyof (specialuse_exists "${from}" "\\Junk", string :is "${from}" ["Junk", "Spam", "Junk E-mail", "Junk Email"]) {
  pipe :copy "teach" ["ham", "${user}"];
}
