require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" {
  set "user" "${1}";
}

# Deleting spam moves it out of Junk too, and does not make it ham.
if environment :is "imap.mailbox" "Junk" {
  pipe :copy "teach" ["spam", "${user}"];
} elsif not environment :matches "imap.mailbox" ["*Trash", "*Deleted Items", "*Deleted Messages"] {
  pipe :copy "teach" ["ham", "${user}"];
}
