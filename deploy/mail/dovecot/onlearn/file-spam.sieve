require ["fileinto", "mailbox"];

# The second is rspamd's.
if anyof (header :is "X-Spam-Flag" "YES", header :is "X-Spam" "Yes") {
  fileinto :create "Junk";
}
