require ["copy", "environment", "imap4flags", "imapsieve", "special-use", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "in" "${1}"; }

# An answer to mail that lies in Junk or the trash may be an angry one.
if allof (
  environment :contains "imap.changedflags" "\\Answered",
  hasflag "\\Answered",
  not specialuse_exists "${in}" "\\Junk",
  not specialuse_exists "${in}" "\\Trash",
  not string :is "${in}" ["Junk", "Spam", "Junk E-mail", "Junk Email", "Trash"]
) {
  pipe :copy "teach" ["ham", "${user}"];
}
