"""Gives each server a site of its own, changes it as the guide says, and starts it. Only for `run`."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

USERS = ("ana", "ben")
PASSWORD = "rehearsal"

_ENV = {**os.environ, "ONLEARN_ENDPOINT": "ipc:///run/onlearn/daemon.sock"}
_GUIDE = Path("docs/mail.md").read_text()


class Setup(NamedTuple):
    start: Callable[[], None]
    # Makes the server try its queue again. None if it does not queue mail for which there is no verdict.
    flush: str | None
    per_recipient: bool = True
    login: str = "{}"
    # The guide's heading for the filter that onlearn stands beside.
    beside: str | None = None


def shell(script: str) -> str:
    # Not a pipe, which the servers that the script starts would keep open.
    with Path("/var/log/rehearsal").open("w+") as output:
        status = subprocess.run(["sh", "-ec", script], stdout=output, stderr=output, env=_ENV).returncode
        output.seek(0)
        assert status == 0, f"{script}\n{output.read()}"
        return output.read()


def follow(heading: str) -> None:
    """Runs the guide's commands under `heading`, but for those that need systemd or the network."""
    found = re.search(rf"^#+ {heading}\n.*?```bash\n(.*?)```", _GUIDE, re.S | re.M)
    assert found, heading
    shell(re.sub(r"(?m)^(systemctl|python3 -m venv) .*", "", found[1]))


def start_unit(name: str) -> subprocess.Popen[bytes]:
    unit = Path(f"/etc/systemd/system/{name}.service").read_text()
    (command,) = re.findall(r"(?m)^ExecStart=(.*)", unit)
    env = {**os.environ, **dict(re.findall(r"(?m)^Environment=(ONLEARN_\w+)=(.*)", unit))}
    settings = dict(re.findall(r"(?m)^(\w+)=-?(.*)", unit))
    if (file := Path(settings.get("EnvironmentFile", "/"))).is_file():
        env.update(line.split("=", 1) for line in file.read_text().split())
    group = settings.get("Group", "onlearn")
    for kind, parent in (("Runtime", "/run"), ("State", "/var/lib")):
        mode, folder = settings[f"{kind}DirectoryMode"], settings[f"{kind}Directory"]
        shell(f"install -d -g {group} -m {mode} {parent}/{folder}")
    with Path(f"/var/log/{name}.log").open("w") as log:
        return subprocess.Popen(shlex.split(command), env=env, stderr=log, group=group)


def prepare() -> None:
    shell(f"ip link set lo up; ln -s {shlex.quote(str(Path('.venv').resolve()))} /opt/onlearn")
    shell("echo '127.0.0.1 localhost mail.example.org' > /etc/hosts")
    for user in USERS:
        shell(f"useradd --create-home {user}; echo {user}:{PASSWORD} | chpasswd")
    Path("/etc/dovecot/local.conf").write_text(
        "listen = 127.0.0.1\nssl = no\nlog_path = /var/log/dovecot.log\nmail_location = maildir:~/Maildir\n"
    )
    with Path("/etc/dovecot/local.conf").open("a") as site:
        # Names that the script does not know, so that only their special use can tell.
        site.write("namespace inbox {\nmailbox Eimer {\nspecial_use = \\Trash\n}\n")
        site.write("mailbox Werbung {\nspecial_use = \\Junk\n}\n}\n")
        site.write("service auth {\nunix_listener smtp-auth {\nmode = 0666\n}\n}\n")
    shell("rm /etc/dovecot/conf.d/10-ssl.conf; install -m 666 /dev/null /var/log/dovecot.log")
    follow("Install")
    follow("Dovecot")


def _postfix(*settings: str) -> None:
    site = [
        "myhostname = mail.example.org",
        "mydestination = example.org",
        "maillog_file = /var/log/mail.log",
    ]
    closed = ["inet_interfaces = 127.0.0.1", "inet_protocols = ipv4", "default_transport = error"]
    shell(f"postconf -e {shlex.join([*site, *closed, *settings])}; postconf -F '*/*/chroot = n'")
    shell("dovecot; postfix start")


def _postfix_system() -> None:
    follow("System users")
    follow("Ham from answered mail")
    follow("A reporting address")
    _postfix(
        "smtpd_sasl_auth_enable = yes",
        "smtpd_sasl_type = dovecot",
        "smtpd_sasl_path = /run/dovecot/smtp-auth",
    )


def _postfix_rspamd() -> None:
    local = Path("/etc/rspamd/local.d")
    for module in Path("/etc/rspamd/modules.d").glob("*.conf"):
        (local / module.name).write_text("enabled = false;\n")
    # No check that asks the network, and none that would add to the scores.
    (local / "options.inc").write_text(
        'filters = "";\ndns { nameserver = ["127.0.0.1"]; }\n'
        "disable_hyperscan = true;\ndisable_monitoring = true;\n"
    )
    # In files, so that it needs no Redis.
    Path("/etc/rspamd/statistic.conf").write_text(
        'classifier "bayes" {\ntokenizer { name = "osb"; }\nbackend = "sqlite3";\nmin_tokens = 1;\n'
        'cache { path = "/var/lib/rspamd/learned"; }\n'
        'statfile { symbol = "BAYES_SPAM"; spam = true; path = "/var/lib/rspamd/spam"; }\n'
        'statfile { symbol = "BAYES_HAM"; spam = false; path = "/var/lib/rspamd/ham"; }\n}\n'
    )
    shell("sed -i \"s/^local name_part = 'addr'/local name_part = 'user'/\" /etc/rspamd/onlearn.lua")
    shell("install -d -o _rspamd /run/rspamd; rspamd -u _rspamd -g _rspamd")
    _postfix("smtpd_milters = inet:127.0.0.1:11332", "mailbox_command = /usr/lib/dovecot/dovecot-lda")


def _postfix_spamassassin() -> None:
    Path("/etc/spamassassin/site.cf").write_text(
        "dns_available no\nreport_safe 0\nrequired_score 4\nbayes_auto_learn 0\n"
    )
    shell("spamd --local --daemonize --max-children 1 --listen 127.0.0.1 --syslog /var/log/spamd.log")
    _postfix("mailbox_command = /usr/bin/spamc -e /usr/lib/dovecot/dovecot-lda")


def _postfix_virtual() -> None:
    shell("useradd --create-home vmail; sed -i '/^!include auth-system/d' /etc/dovecot/conf.d/10-auth.conf")
    with Path("/etc/dovecot/local.conf").open("a") as site:
        site.write(f"passdb {{\ndriver = static\nargs = password={PASSWORD}\n}}\n")
        site.write("userdb {\ndriver = static\nargs = uid=vmail gid=vmail home=/home/vmail/%u\n}\n")
    follow("Virtual users")
    _postfix("mydestination =", "virtual_mailbox_domains = example.org")


def _postfix_milter() -> None:
    shell("spamass-milter -f -p inet:8890@127.0.0.1")
    _postfix("smtpd_milters = inet:127.0.0.1:8890", "mailbox_command = /usr/lib/dovecot/dovecot-lda")


def _postfix_with_recipe(program: str, recipe: str, default: str) -> Callable[[], None]:
    """The recipes are for a person with a daemon of their own. Here two share one, and name themselves."""

    def start() -> None:
        # The interpreter and the source may lie in root's home.
        shell(f"chmod o+x /root {shlex.quote(str(Path.cwd().parent))}; rm /usr/local/bin/onlearn")
        Path("/usr/bin/onlearn").write_text(
            '#!/bin/sh\nexec /opt/onlearn/bin/onlearn "$@" --user "$(id '
            '-un)" --connect ipc:///run/onlearn/daemon.sock\n'
        )
        shell("chmod +x /usr/bin/onlearn; chmod a+rwx /run/onlearn /run/onlearn/daemon.sock")
        for user in USERS:
            path = Path(f"/home/{user}/.{recipe}")
            path.write_text(f"{default}\n{Path(f'deploy/mail/{recipe}').read_text()}")
            shell(f"cd ~{user}; maildirmake Maildir; maildirmake -f Junk Maildir")
            shell(f"chmod 600 {path}; chown -R {user}: ~{user}")
        _postfix(f"mailbox_command = {program}")

    return start


def _exim(heading: str) -> Callable[[], None]:
    def start() -> None:
        # The type "local" has no route to other machines.
        Path("/etc/exim4/update-exim4.conf.conf").write_text(
            "dc_eximconfig_configtype='local'\ndc_other_hostnames='example.org'\n"
            "dc_local_interfaces='127.0.0.1'\ndc_minimaldns='true'\ndc_use_split_config='true'\n"
            "dc_localdelivery='dovecot'\nCFILEMODE='644'\n"
        )
        Path("/etc/exim4/conf.d/transport/30_dovecot").write_text(
            "dovecot:\n driver = pipe\n command = /usr/lib/dovecot/dovecot-lda\n"
            " message_prefix =\n message_suffix =\n"
        )
        follow(heading)
        shell("update-exim4.conf; install -d -o Debian-exim /run/exim4; dovecot; exim4 -bd")

    return start


SETUPS = {
    "postfix-system": Setup(_postfix_system, "postqueue -f"),
    "postfix-virtual": Setup(_postfix_virtual, "postqueue -f", login="{}@example.org"),
    "postfix-milter": Setup(_postfix_milter, None, per_recipient=False),
    "postfix-procmail": Setup(
        _postfix_with_recipe("procmail", "procmailrc", "DEFAULT=$HOME/Maildir/"), "postqueue -f"
    ),
    "postfix-maildrop": Setup(
        _postfix_with_recipe("maildrop", "mailfilter", 'DEFAULT="$HOME/Maildir/"'), "postqueue -f"
    ),
    "postfix-rspamd": Setup(_postfix_rspamd, None, beside="rspamd"),
    "postfix-spamassassin": Setup(_postfix_spamassassin, None, beside="SpamAssassin"),
    "exim-delivery": Setup(_exim("At delivery"), "exim4 -qff"),
    "exim-smtp": Setup(_exim("During SMTP"), None, per_recipient=False),
}
