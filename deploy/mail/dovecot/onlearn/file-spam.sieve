require ["fileinto", "mailbox", "special-use"];

# The second is rspamd's.
if anyof (header :is "X-Spam-Flag" "YES", header :is "X-Spam" "Yes") {
  fileinto :specialuse "\\Junk" :create "Junk";
}
