# Asks onlearn's gateway about each message. While onlearn is down or undertrained it adds nothing.
package Onlearn;

use strict;
use warnings;
use parent 'Mail::SpamAssassin::Plugin';

use List::Util qw(max min);
use Mail::SpamAssassin::Client;
use Mail::SpamAssassin::Logger;
use Mail::SpamAssassin::Timeout;
use Mail::SpamAssassin::Util qw(untaint_var);

sub new {
    my ($class, $main) = @_;
    my $self = $class->SUPER::new($main);
    $self->register_eval_rule('check_onlearn', $Mail::SpamAssassin::Conf::TYPE_FULL_EVALS);
    return $self;
}

# At its start spamd checks a made-up message, under an account that may not ask for the user it names.
sub compile_now_start  { $_[0]{is_starting} = 1 }
sub compile_now_finish { $_[0]{is_starting} = 0 }

sub check_onlearn {
    my ($self, $status, undef, $host, $port) = @_;
    return 0 if $self->{is_starting};
    my $client = Mail::SpamAssassin::Client->new(
        {host => untaint_var($host), port => untaint_var($port), username => $status->{main}{username}});
    my $result;
    my $problem = Mail::SpamAssassin::Timeout->new({secs => 10})->run_and_catch(
        sub { $result = $client->spam_report($status->get_message->get_pristine) });
    if (!$result || !defined $result->{score}) {
        info('onlearn: no verdict: %s', $problem // $client->{resp_msg} // 'no reply');
    } elsif (($result->{report} // '') !~ /^Nothing is called spam/m) {
        $status->got_hit($status->get_current_eval_rule_name, '', score => max(-5, min(5, $result->{score} / 2)));
    }
    return 0;
}

1;
